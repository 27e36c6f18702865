version: "3.1"
intents: [greet, book_flight, pick_seat, cancel, faq, nlu_fallback]
entities:
- city:
    roles: [from, to]
- seat
slots:
  origin:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: city, role: from}]
  destination:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: city, role: to}]
  seat:
    type: text
    influence_conversation: false
    mappings: [{type: from_entity, entity: seat}]
responses:
  utter_greet: [{text: "Hello. Where to?"}]
  utter_booked: [{text: "Booked from {origin} to {destination}."}]
  utter_seated: [{text: "Seat {seat} is yours."}]
  utter_cancelled: [{text: "Cancelled."}]
  utter_rephrase: [{text: "Could you put that another way?"}]
  utter_faq/baggage: [{text: "One bag of up to 23 kg."}]
  utter_faq/pets: [{text: "Small pets fly in the cabin."}]
