topic: Python libraries that guess the encoding of a text file
items:
  - {name: Chardet}
  - {name: Charset Normalizer, site: charset_normalizer-3.5.3}
fields:
  - {name: own_codecs, type: boolean, description: Whether we can add an encoding of our own to it}
  - {name: names_language, type: boolean, description: Whether it also tells which human language the text is in}
  - {name: slow_case, type: number, unit: ms, description: The time within which it finishes 99 of 100 files}
  - {name: peak_memory, type: number, unit: MB, description: The most memory that it uses in a benchmark}
