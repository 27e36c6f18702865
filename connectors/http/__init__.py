"""`sluice serve`: the HTTP interface, Rasa's NLU protocol and the console. See docs/http.md."""
