topic: What the plans of a content delivery network include
items:
  - {name: Cloudflare Free, site: "0692"}
  - {name: Cloudflare Pro, site: "0692"}
  - {name: Cloudflare Contract, description: The plan with a custom price, site: "0692"}
fields:
  - {name: shrinks_images, type: boolean, description: Whether the plan makes images smaller with no loss of quality}
  - {name: traffic_priority, type: boolean, description: Whether the plan's traffic gets priority on the network}
  - {name: uptime_guarantee, type: boolean, description: Whether the plan comes with a guarantee of uptime}
  - {name: upload_limit, type: number, unit: MB, description: The largest file that a visitor can upload through it}
