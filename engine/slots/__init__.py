"""Slots: CRF candidates, ranked with the HDPSM (Wakabayashi et al. 2016) and word counts."""
