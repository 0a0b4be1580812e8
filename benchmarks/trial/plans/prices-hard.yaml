topic: What our club would pay for the prizes of its raffle
items:
  - {name: Staple Tee 5001, description: "We want 25, from AS Colour US, and have no wholesale account", site: "0604"}
  - {name: Crusher Evo, description: "We want one pair, from Skullcandy US, where we are members", site: "0637"}
  - {name: Smart Bird Feeder Pro, description: "We want one, the solar model, from Birdbuddy's European shop", site: "0660"}
fields:
  - {name: our_price, type: money, description: "What each costs now in the quantity that we want, without shipping"}
  - {name: full_price, type: money, description: What one costs with no sale and no discount for quantity}
  - {name: free_shipping_over, type: money, description: The order value above which this shop ships to us for free}
