topic: Python libraries for data classes and serialisation
items:
  - {name: marshmallow, site: marshmallow-4.4.0}
  - {name: attrs, site: attrs-26.1.0}
  - {name: cattrs, site: cattrs-26.2.1}
fields:
  - {name: first_released, type: date, description: The day of the very first release}
  - {name: supports_311_since, type: version, description: The first release that officially supports Python 3.11}
  - {name: left_36_on, type: date, description: The day of the first release that no longer supports Python 3.6}
  - {name: dropped_38, type: version, description: The first release that no longer supports Python 3.8}
