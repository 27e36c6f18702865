"""DAICLR (Jurčíček, Dušek and Plátek 2014): one logistic regression per item or intent."""
