"""The linear-chain CRF, whose N best paths are most of the candidates."""
