topic: Which releases of our dependencies run on our old servers
items:
  - {name: PyJWT, site: pyjwt-2.15.1}
  - {name: ItsDangerous, site: itsdangerous-2.2.0}
  - {name: Charset Normalizer, site: charset_normalizer-3.5.3}
fields:
  - {name: last_for_36, type: version, description: The newest release that still supports Python 3.6}
  - {name: left_35_on, type: date, description: The day of the first release that no longer supports Python 3.5}
  - {name: newest_on, type: date, description: The day of its newest release}
