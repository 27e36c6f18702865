version: "3.1"
rules:
- rule: greet
  steps: [{intent: greet}, {action: utter_greet}]
- rule: book_flight
  steps: [{intent: book_flight}, {action: utter_booked}]
- rule: pick_seat
  steps: [{intent: pick_seat}, {action: utter_seated}]
- rule: cancel
  steps: [{intent: cancel}, {action: utter_cancelled}]
- rule: faq
  steps: [{intent: faq}, {action: utter_faq}]
- rule: nlu_fallback
  steps: [{intent: nlu_fallback}, {action: utter_rephrase}]
