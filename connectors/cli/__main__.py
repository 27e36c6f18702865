from sluice.connectors.cli import main

main()
