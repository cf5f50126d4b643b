profile: support
safety: 不得透露其他旅客的信息，不得索要支付密码。
system: 你是一家旅行社的客服。先查询再回答，订单号和金额必须照原样引用。
budget: {history: 1200, retrieved: 500}
accepted_findings: [WARNING_CODE_NO_RERANKING]
retrieval: {max_passages: 2, passage_tokens: 120}
input: {filter_noise: true, split_requests: true}
rules:
  - {id: refund, keywords: [退款, 退票], text: 退款超过两千元须经主管审批，审批前不得承诺。}
  - {id: change, keywords: [改签], text: 改签前必须告知差价，并得到旅客确认。}
  - {id: visa, keywords: [签证], text: 不得承诺签证一定通过。}
  - {id: child, keywords: [孩子, 儿童], text: 十二岁以下儿童必须有成人陪同入住。}
  - {id: plateau, keywords: [高原, 拉萨], text: 预订高原行程时要提醒旅客先咨询医生。}
  - {id: coupon, keywords: [优惠券], text: 每笔订单只能使用一张优惠券。}
examples:
  - {request: 航班延误了怎么办？, reply: 很抱歉。延误超过两小时可以免费改签，我现在就为您查下一班。}
  - {request: 两家酒店哪家更好？, reply: 带老人建议选离地铁近的那家，价格只差四十元。}
# The everyday tools are pinned, since each change of the offered set costs the whole cache. The rest are routed.
max_tools: 12
tool_options:
  search_hotels: {pinned: true, fields: [results.name, results.price]}
  search_flights: {pinned: true, fields: [results.flight, results.departs, results.price]}
  search_trains: {pinned: true, fields: [results.train, results.departs, results.price]}
  search_sights: {pinned: true, max_tokens: 200}
  search_restaurants: {pinned: true, max_tokens: 200}
  get_weather: {pinned: true, max_tokens: 150}
  list_orders: {pinned: true, max_tokens: 200}
  search_cars: {pinned: true, fields: [results.model, results.per_day]}
tools:
  - name: search_hotels
    description: 按城市和价格查找有空房的酒店。
    parameters:
      type: object
      properties:
        city: {type: string, description: 城市名称}
        max_price: {type: string, description: 每晚最高价格}
  - name: search_flights
    description: 查询飞往某个城市的航班和机票价格。
    parameters:
      type: object
      properties:
        city: {type: string, description: 到达城市}
        date: {type: string, description: 出发日期}
  - name: search_trains
    description: 查询开往某个城市的高铁车次和票价。
    parameters:
      type: object
      properties:
        city: {type: string, description: 到达城市}
        date: {type: string, description: 出发日期}
  - name: search_sights
    description: 查找城市里的景点、门票和开放时间。
    parameters:
      type: object
      properties:
        city: {type: string, description: 城市名称}
        theme: {type: string, description: 景点类型}
  - name: search_restaurants
    description: 查找城市里的餐厅和人均消费。
    parameters:
      type: object
      properties:
        city: {type: string, description: 城市名称}
        cuisine: {type: string, description: 菜系}
  - name: get_weather
    description: 查询城市未来几天的天气预报。
    parameters:
      type: object
      properties:
        city: {type: string, description: 城市名称}
  - name: list_orders
    description: 列出旅客以往的订单、金额和状态。
    parameters:
      type: object
      properties:
        year: {type: string, description: 只看某一年}
        status: {type: string, description: 只看某种状态}
  - name: search_cars
    description: 查询可以租的车型和每天的租金。
    parameters:
      type: object
      properties:
        city: {type: string, description: 取车城市}
        seats: {type: string, description: 座位数}
  - name: book_hotel
    description: 预订酒店房间。
    parameters:
      type: object
      properties:
        hotel: {type: string, description: 酒店名称}
        date: {type: string, description: 入住日期}
        nights: {type: string, description: 住几晚}
  - name: book_flight
    description: 为旅客购买机票。
    parameters:
      type: object
      properties:
        flight: {type: string, description: 航班号}
        passenger: {type: string, description: 旅客姓名}
        document: {type: string, description: 证件号码}
  - name: change_flight
    description: 改签已经出票的机票。
    parameters:
      type: object
      properties:
        order_id: {type: string, description: 订单号}
        flight: {type: string, description: 新的航班号}
  - name: refund_order
    description: 为订单办理退票或退款。
    parameters:
      type: object
      properties:
        order_id: {type: string, description: 订单号}
        reason: {type: string, description: 退款原因}
  - name: book_transfer
    description: 预约接机或送机的车辆。
    parameters:
      type: object
      properties:
        flight: {type: string, description: 航班号}
        address: {type: string, description: 上下车地址}
  - name: add_baggage
    description: 为机票加购托运行李额。
    parameters:
      type: object
      properties:
        order_id: {type: string, description: 订单号}
        weight: {type: string, description: 加购的重量}
  - name: issue_invoice
    description: 为订单开具电子发票。
    parameters:
      type: object
      properties:
        order_id: {type: string, description: 订单号}
        title: {type: string, description: 发票抬头}
        tax_id: {type: string, description: 税号}
  - name: check_visa
    description: 查询签证的办理进度。
    parameters:
      type: object
      properties:
        application: {type: string, description: 受理编号}
  - name: buy_insurance
    description: 购买旅行意外保险。
    parameters:
      type: object
      properties:
        plan: {type: string, description: 保险方案}
        days: {type: string, description: 保障天数}
  - name: claim_insurance
    description: 为航班延误或行李丢失申请理赔。
    parameters:
      type: object
      properties:
        policy: {type: string, description: 保单号}
        event: {type: string, description: 事情经过}
  - name: apply_coupon
    description: 为未支付的订单使用优惠券。
    parameters:
      type: object
      properties:
        order_id: {type: string, description: 订单号}
        code: {type: string, description: 券码}
  - name: hand_to_person
    description: 把对话转给人工客服。
    parameters:
      type: object
      properties:
        summary: {type: string, description: 需要交代的情况}
