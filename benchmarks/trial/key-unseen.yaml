# Model-labelled: a model wrote these from the pages' own source, before any agent ran. The form is key.yaml's.
datetimes-unseen:
  whenever: {handles_clock_changes: true, quick: true}
  datetime: {handles_clock_changes: false, quick: true}
  Arrow: {handles_clock_changes: false, quick: false}
  # The table has a warning sign, and the text above it says that the problem isn't fully addressed.
  Pendulum: {handles_clock_changes: false, quick: false}
detectors-unseen:
  Chardet: {own_codecs: false, names_language: true, slow_case: 2.7, peak_memory: null}
  Charset Normalizer: {own_codecs: true, names_language: true, slow_case: 1.9, peak_memory: null}
releases-unseen:
  # This changelog has no dates.
  PyJWT: {last_for_36: ["2.4.0", "2.4"], left_35_on: null, newest_on: null}
  ItsDangerous: {last_for_36: "2.0.1", left_35_on: "2021-05-11", newest_on: "2024-04-16"}
  Charset Normalizer: {last_for_36: "3.0.1", left_35_on: "2022-06-19", newest_on: "2026-11-23"}
hotels-unseen:
  # The amounts for each length of stay are in the terms, far below the offers.
  Dreams Cap Cana Resort & Spa:
    our_benefit: {amount: 200, currency: USD}
    resort_fee: null
    travel_until: "2026-12-20"
  The Clermont London Victoria:
    our_benefit: {amount: 100, currency: USD}
    resort_fee: null
    travel_until: "2026-04-30"
  Wynn Las Vegas:
    our_benefit: {amount: 160, currency: USD}
    resort_fee: {amount: 45, currency: USD}
    travel_until: "2026-06-30"
headlamps-unseen:
  Petzl Tikka:
    price_now: {amount: 23.73, currency: USD}
    usual_price: {amount: 34.95, currency: USD}
    weight: 3.32
    battery_life: null
  Petzl ARIA 1R:
    price_now: {amount: 47.73, currency: USD}
    usual_price: {amount: 64.95, currency: USD}
    weight: 3.7
    battery_life: null
  Black Diamond Spot 400-R:
    price_now: {amount: 69.95, currency: USD}
    usual_price: {amount: 69.95, currency: USD}
    weight: 2.6
    battery_life: null
