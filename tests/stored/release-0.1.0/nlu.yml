version: "3.1"
nlu:
- intent: order_taxi
  examples: |
    - get me a taxi to [the station](place)
    - I need a cab to [the airport](place)
    - taxi to [the harbour](place) please
- lookup: place
  examples: |
    - the station
    - the town hall
    - the old mill
