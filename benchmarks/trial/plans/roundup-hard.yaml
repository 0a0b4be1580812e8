topic: Audiobook subscriptions
items:
  - {name: Audiobooks.com}
  - {name: Downpour}
  - {name: Everand}
fields:
  - {name: monthly_fee, type: money, description: What the subscription costs for a month}
  - {name: top_speed, type: number, description: "The fastest playback in its app, as a multiple of normal speed"}
  - {name: family_sharing, type: boolean, description: Whether a subscriber can share books with their family}
