# Model-labelled: a model wrote these from the served pages, before any agent ran.
# null: the pages don't answer it. A list: the accepted alternatives.
# {words: [...]}: each entry must be in the answer, and "a|b" is met by either.
docs-tune:
  PostgreSQL 15:
    page_size: 8192
    upsert_since: null
    series_released: "2022-10-13"
    has_grant: true
    default_isolation: read committed
    trigger_timings: {words: [before, after, instead of]}
    sql_dump: {words: [pg_dump]}
    db_engines_rank: null
  SQLite:
    page_size: 4096
    upsert_since: ["3.24.0", "3.24"]
    series_released: "2022-11-16"
    has_grant: false
    default_isolation: serializable
    trigger_timings: {words: [before, after, instead of]}
    sql_dump: {words: [.dump]}
    db_engines_rank: null
docs-holdout:
  Python:
    creator: {words: [Rossum]}
    licence: {words: [PSF|Python Software Foundation]}
    first_release: "1991"
    usual_port: 8000
    max_clients: null
    ipv6_since: ["3.8", "3.8.0"]
    tls_versions: &tls {words: ["1.1", "1.2", "1.3"]}
    bug_reports: web bug tracker
  Git:
    creator: {words: [Torvalds]}
    licence: {words: [GPL|General Public]}  # Only in an example in the user manual, of the project's own tree.
    first_release: null
    usual_port: 9418
    max_clients: 32
    ipv6_since: null
    tls_versions: *tls
    bug_reports: mailing list
  Apache HTTP Server:
    creator: null
    licence: {words: [Apache, "2.0"]}
    first_release: null
    usual_port: 80
    max_clients: 256
    ipv6_since: ["2.0", "2.0.0"]
    tls_versions: *tls
    bug_reports: web bug tracker
  Postfix:
    creator: {words: [Venema]}
    licence: {words: [Secure Mailer|IBM Public]}
    first_release: null
    usual_port: 25
    max_clients: 100
    ipv6_since: ["2.2", "2.2.0"]
    tls_versions: *tls
    bug_reports: mailing list
shop-tune:
  Karmin G3 Pro Hair Dryer:
    # The page has a bare dollar sign and a Canadian contact address.
    price: [{amount: 101.97, currency: USD}, {amount: 101.97, currency: CAD}]
    brand: {words: [Karmin]}
    variants: {words: [AU, EU, UK, US]}
    material: {words: [ceramic]}
    warranty: 1
    rating_count: 0
    ships_free: null
    seller_town: null
  Ninja Professional Plus Kitchen System BN800:
    price: {amount: 179, currency: USD}
    brand: {words: [Ninja]}
    variants: null
    material: {words: [stainless]}
    warranty: null
    rating_count: 1935
    ships_free: true
    seller_town: null
  Men's Nano Puff Jacket:
    price: {amount: 229, currency: USD}
    brand: {words: [Patagonia]}
    variants: {words: [S, M, L, XL, XXL]}
    material: {words: [polyester]}
    warranty: null
    rating_count: 0
    ships_free: true
    seller_town: {words: [Davenport]}
  Organic EU Sunflower Seeds:
    price: {amount: 8.69, currency: GBP}
    brand: {words: [Forest Whole Foods]}
    variants: {words: [500 g, 1 kg, 2 kg, 5 kg, 10 kg, 25 kg]}
    material: {words: [sunflower]}
    warranty: null
    rating_count: null
    ships_free: true
    seller_town: {words: [Christchurch]}
shop-holdout:
  Men's Loke Jacket:
    price: {amount: 98, currency: USD}
    item_code: {words: ["63396"]}
    brand: {words: [Helly Hansen]}
    material: {words: [polyamide|nylon]}
    warranty: null
    rating_count: 271
    ships_free: true
    seller_phone: {words: [435 5902]}
  Rambler 20 oz Tumbler:
    price: {amount: 35, currency: USD}
    item_code: {words: ["21071507191"]}
    brand: {words: [YETI]}
    material: {words: [stainless]}
    warranty: 5
    rating_count: null
    ships_free: true
    seller_phone: null
  Player II Strat RW BCG:
    price: {amount: 675, currency: GBP}
    item_code: {words: ["595247"]}
    brand: {words: [Fender]}
    material: {words: [alder]}
    warranty: 3
    rating_count: 10
    ships_free: null
    seller_phone: null
  SM7dB:
    price: {amount: 549, currency: USD}
    item_code: {words: [SM7dB]}
    brand: {words: [Shure]}
    material: null
    warranty: 2
    rating_count: 18
    ships_free: true
    seller_phone: {words: [222 4700|222 4701|432 8176]}
  Engraved Silver Fashion Belt Buckle:
    price: {amount: 335, currency: USD}
    item_code: {words: [TXSB06|TXSB06BT]}
    brand: {words: [Hyo]}
    material: {words: [silver]}
    warranty: null
    rating_count: null
    ships_free: null
    seller_phone: {words: [796 7961|850 0500]}
  Warrior Princess Diamond Drop Necklace:
    price: {amount: 3665, currency: USD}
    item_code: {words: [N667FD]}
    brand: {words: [Nawbar]}
    material: {words: [gold]}
    warranty: null
    rating_count: null
    ships_free: true
    seller_phone: {words: [342 8686]}
seo-hard:
  BrightLocal: {rank_tracking: true, review_monitoring: true, link_audit: true, entry_price: {amount: 39, currency: USD}, trial_days: 14}
  Yext: {rank_tracking: false, review_monitoring: true, link_audit: false, entry_price: null, trial_days: null}
  Whitespark: {rank_tracking: true, review_monitoring: false, link_audit: true, entry_price: null, trial_days: null}
libraries-hard:
  HTTPX: {last_release: "2026-11-26", dropped_37: ["0.25.0", "0.25"], dropped_39: ["0.29.0", "0.29"], zstd_since: "0.27.1"}
  Requests: {last_release: "2026-05-14", dropped_37: ["2.32.0", "2.32"], dropped_39: ["2.33.0", "2.33"], zstd_since: null}
  urllib3: {last_release: "2026-12-15", dropped_37: ["2.1.0", "2.1"], dropped_39: ["2.7.0", "2.7"], zstd_since: ["2.0.0", "2.0"]}
  aiohttp: {last_release: "2026-10-10", dropped_37: ["3.9.0", "3.9"], dropped_39: ["3.14.0", "3.14"], zstd_since: ["3.13.0", "3.13"]}
cdn-hard:
  Cloudflare Pro: {monthly_price: {amount: 25, currency: USD}, committed_price: {amount: 20, currency: USD}, refund_days: null}
  Cloudflare Business: {monthly_price: {amount: 250, currency: USD}, committed_price: {amount: 200, currency: USD}, refund_days: null}
movers-hard:
  American Van Lines: {typical_price: {amount: 7746, currency: USD}, tracking: false, founded: null}
  United Van Lines: {typical_price: {amount: 9000, currency: USD}, tracking: true, founded: null}
# The second hard job, which has since been used for tuning.
features-hard:
  Cloudflare Free: {shrinks_images: false, traffic_priority: false, uptime_guarantee: false, upload_limit: null}
  Cloudflare Pro: {shrinks_images: true, traffic_priority: false, uptime_guarantee: false, upload_limit: null}
  Cloudflare Contract: {shrinks_images: true, traffic_priority: true, uptime_guarantee: true, upload_limit: null}
prices-hard:
  Staple Tee 5001:
    our_price: {amount: 15, currency: USD}
    full_price: {amount: 20, currency: USD}
    free_shipping_over: {amount: 125, currency: USD}
  Crusher Evo:
    our_price: {amount: 99.99, currency: USD}
    full_price: {amount: 209.99, currency: USD}
    free_shipping_over: {amount: 49, currency: USD}
  Smart Bird Feeder Pro:
    our_price: {amount: 199, currency: EUR}
    full_price: {amount: 299, currency: EUR}
    free_shipping_over: null
changelogs-hard:
  marshmallow: {first_released: "2013-11-10", supports_311_since: ["3.20.0", "3.20"], left_36_on: "2022-03-12", dropped_38: ["3.23.0", "3.23"]}
  attrs: {first_released: "2015-04-15", supports_311_since: ["22.1.0", "22.1"], left_36_on: "2023-04-16", dropped_38: null}
  cattrs: {first_released: "2016-08-13", supports_311_since: ["22.2.0", "22.2"], left_36_on: "2020-10-29", dropped_38: ["25.1.0", "25.1"]}
roundup-hard:
  Audiobooks.com: {monthly_fee: null, top_speed: 3, family_sharing: true}
  Downpour: {monthly_fee: {amount: 12.99, currency: USD}, top_speed: null, family_sharing: false}
  Everand: {monthly_fee: {amount: 12, currency: USD}, top_speed: 2, family_sharing: null}
notice-hard:
  GitHub-hosted runners: {new_price_from: "2026-01-01", free_for_public: true}
  # The page's original announcement gives a day, and the notice above it postpones the change with no new one.
  Self-hosted runners: {new_price_from: null, free_for_public: true}
