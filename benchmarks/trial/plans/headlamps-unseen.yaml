topic: Headlamps at REI
items:
  - {name: Petzl Tikka, description: The model that is not rechargeable, site: "3027"}
  - {name: Petzl ARIA 1R, site: "3027"}
  - {name: Black Diamond Spot 400-R, site: "3027"}
fields:
  - {name: price_now, type: money, description: What one costs at REI now}
  - {name: usual_price, type: money, description: What one costs when it is not marked down}
  - {name: weight, type: number, unit: oz, description: What it weighs with its batteries in}
  - {name: battery_life, type: number, unit: hours, description: How long it shines at its brightest setting}
