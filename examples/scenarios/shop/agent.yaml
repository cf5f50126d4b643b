profile: support
safety: Never reveal another customer's data, and never ask for a full card number.
system: You are the support agent of an outdoor equipment shop. Look things up before you answer, and quote numbers exactly.
budget: {history: 1200, retrieved: 500}
accepted_findings: [WARNING_CODE_NO_RERANKING]
retrieval: {max_passages: 2, passage_tokens: 120}
input: {filter_noise: true, split_requests: true}
rules:
  - {id: big-refund, keywords: [refund], text: "A refund over $200 needs a supervisor's approval before it is promised."}
  - {id: address, keywords: [address], text: "An address can be changed only until the parcel has been picked."}
  - {id: price-match, text: "Match a competitor's price only for an identical item that is in stock there."}
  - {id: fuel, keywords: [fuel, gas], text: "Fuel canisters travel by road only, and cannot be returned."}
  - {id: coupons, keywords: [coupon, coupons], text: "One coupon applies to an order, and none to gift cards."}
  - {id: climbing, keywords: [rope, harness], text: "Ropes and harnesses that have left the shop are never resold or exchanged."}
examples:
  - {request: "My parcel is late.", reply: "I'm sorry. It was last scanned in Leeds on Monday; if it has not moved by Friday I will send another."}
  - {request: "Which size should I take?", reply: "Take the larger one if you will wear layers under it. Exchanges are free."}
# The everyday tools are pinned, since each change of the offered set costs the whole cache. The rest are routed.
max_tools: 12
tool_options:
  search_products: {pinned: true, fields: [results.sku, results.name, results.price]}
  track_parcel: {pinned: true, max_tokens: 150}
  list_reviews: {pinned: true, max_tokens: 200}
  list_orders: {pinned: true, max_tokens: 200}
  check_stock: {pinned: true, fields: [results.store, results.units]}
  list_courses: {pinned: true, max_tokens: 200}
  list_points: {pinned: true, max_tokens: 150}
  list_rentals: {pinned: true, fields: [results.item, results.per_day]}
tools:
  - name: search_products
    description: Search the catalogue for products by what they are or what they are for.
    parameters:
      type: object
      properties:
        query: {type: string, description: Words to search for}
        max_price: {type: string, description: The highest price in dollars}
  - name: check_stock
    description: Show how many units of a product each store has in stock.
    parameters:
      type: object
      properties:
        sku: {type: string, description: The product's code}
        region: {type: string, description: Limit to one region}
  - name: track_parcel
    description: Show every carrier scan of a parcel on its way to the customer.
    parameters:
      type: object
      properties:
        tracking: {type: string, description: The tracking number}
  - name: list_orders
    description: List the customer's past orders with their totals and status.
    parameters:
      type: object
      properties:
        year: {type: string, description: Limit to one year}
        status: {type: string, description: Limit to one status}
  - name: list_reviews
    description: List what other customers wrote in reviews of a product.
    parameters:
      type: object
      properties:
        sku: {type: string, description: The product's code}
        stars: {type: string, description: Limit to one rating}
  - name: list_courses
    description: List the courses and guided trips that the stores run.
    parameters:
      type: object
      properties:
        topic: {type: string, description: What the course teaches}
        month: {type: string, description: Limit to one month}
  - name: list_points
    description: Show the loyalty points that the customer has earned and spent.
    parameters:
      type: object
      properties:
        since: {type: string, description: The first month to show}
  - name: list_rentals
    description: List equipment for rent and its daily price.
    parameters:
      type: object
      properties:
        kind: {type: string, description: The kind of equipment}
        store: {type: string, description: Where to collect it}
  - name: refund_order
    description: Refund an order or some of its items to the original payment method.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        amount: {type: string, description: The amount in dollars}
        reason: {type: string, description: Why}
  - name: cancel_order
    description: Cancel an order that has not been shipped.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        reason: {type: string, description: Why}
  - name: change_address
    description: Change the delivery address of an order.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        address: {type: string, description: The whole new address}
  - name: create_return
    description: Start a return and email a prepaid label.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        sku: {type: string, description: The item to return}
        reason: {type: string, description: Why}
  - name: exchange_item
    description: Exchange an item for another size or colour.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        sku: {type: string, description: The item}
        replacement: {type: string, description: The code of the new item}
  - name: open_warranty_claim
    description: Open a warranty claim for a faulty product.
    parameters:
      type: object
      properties:
        serial: {type: string, description: The serial number}
        fault: {type: string, description: What is wrong}
  - name: book_repair
    description: Book a repair at the workshop.
    parameters:
      type: object
      properties:
        item: {type: string, description: What needs repair}
        date: {type: string, description: The day to bring it in}
  - name: apply_coupon
    description: Apply a coupon code to an open order.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        code: {type: string, description: The coupon code}
  - name: send_invoice
    description: Email a tax invoice for an order.
    parameters:
      type: object
      properties:
        order_id: {type: string, description: The order number}
        email: {type: string, description: Where to send it}
        tax_id: {type: string, description: The company's tax number}
  - name: check_gift_card
    description: Show the balance of a gift card.
    parameters:
      type: object
      properties:
        code: {type: string, description: The card's code}
  - name: update_profile
    description: Change the customer's email or phone number.
    parameters:
      type: object
      properties:
        email: {type: string, description: The new email}
        phone: {type: string, description: The new phone number}
  - name: hand_to_person
    description: Pass the conversation to a human colleague.
    parameters:
      type: object
      properties:
        summary: {type: string, description: What they need to know}
