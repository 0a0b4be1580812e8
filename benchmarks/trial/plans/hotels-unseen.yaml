topic: Hotel offers from Delta Vacations for a stay of four nights in one room
items:
  - {name: Dreams Cap Cana Resort & Spa, site: "0148"}
  - {name: The Clermont London Victoria, site: "0148"}
  - {name: Wynn Las Vegas, site: "0148"}
fields:
  - {name: our_benefit, type: money, description: "What the hotel's own offer gives for a stay of exactly four nights, as savings or as credit, with no member's promo code"}
  - {name: resort_fee, type: money, description: The hotel's resort fee for one night}
  - {name: travel_until, type: date, description: The last day of travel that the hotel's offer covers}
