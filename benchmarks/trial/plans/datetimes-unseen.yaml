topic: Python libraries for dates and times
items:
  - {name: whenever, site: whenever-0.11.1}
  - {name: datetime, description: The module in Python's standard library}
  - {name: Arrow}
  - {name: Pendulum}
fields:
  - {name: handles_clock_changes, type: boolean, description: Whether its arithmetic is fully safe across changes to and from daylight saving time}
  - {name: quick, type: boolean, description: Whether it counts as fast when such libraries are compared}
