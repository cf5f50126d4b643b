# Fixed sentences, written by a model, that similarities are measured against.

# Questions that have nothing to do with anyone's own life. How near these come to a user's memories is how near an
# unrelated request will come by chance.
strangers:
  english:
    - Which dynasty built the largest fleet of the fifteenth century?
    - How does a transformer change the voltage of a current?
    - What did the treaty say about the disputed border?
    - Who was the first chairman of the central bank?
    - What is the boiling point of nitrogen?
    - How many players are on a rugby team?
    - Why do some bacteria resist antibiotics?
    - When was the cathedral's spire rebuilt?
    - What does the upper house of parliament do?
    - Solve the equation for the area of an ellipse.
    - Which language is spoken by the most people in the Andes?
    - What is the main theme of the composer's ninth symphony?
    - Convert this file from one encoding to another.
    - How are sedimentary rocks formed?
    - What share of the population works in farming?
    - Which company made the first commercial jet?
    - What caused the famine of that decade?
    - Explain the difference between a tort and a crime.
    - How long does the moon take to circle the earth?
    - Who founded the university, and in what year?
  chinese:
    - 十五世纪哪个王朝建造了最大的船队？
    - 变压器是怎样改变电压的？
    - 条约对有争议的边界是怎么规定的？
    - 中央银行的第一任行长是谁？
    - 氮气的沸点是多少？
    - 一支橄榄球队有多少名队员？
    - 为什么有些细菌对抗生素有耐药性？
    - 大教堂的尖塔是什么时候重建的？
    - 议会的上院有什么职能？
    - 求椭圆的面积公式。
    - 安第斯山区使用人数最多的语言是什么？
    - 这位作曲家第九交响曲的主题是什么？
    - 把这个文件转换成另一种编码。
    - 沉积岩是怎样形成的？
    - 从事农业的人口占多大比例？
    - 第一架商用喷气式飞机是哪家公司制造的？
    - 那十年的饥荒是什么原因造成的？
    - 解释一下侵权和犯罪的区别。
    - 月球绕地球一周要多长时间？
    - 这所大学是谁在哪一年创办的？

# Parts of life. What a person says of themselves bears on a request in the same part, though the two may be far apart
# as sentences. A multilingual model reads these for other languages too.
spheres:
  - Food, meals, restaurants, ordering dishes, snacks, recipes, diets and food allergies.
  - Drinks, coffee, tea, wine, beer and bars.
  - Health, illness, medicine, symptoms, pain and doctors.
  - Exercise, sport, fitness, running and the gym.
  - Travel, holidays, flights, hotels and sightseeing.
  - Getting around by car, bus, train or taxi, driving and parking.
  - Clothes, shoes, fabrics, sizes, cosmetics and skin care.
  - The home, furniture, decorating, gardens and repairs.
  - Money, budgets, prices, savings, banks and taxes.
  - Work, jobs, careers, colleagues, letters and meetings.
  - Studying, school, courses, exams and learning.
  - Films, television, music, books and games.
  - Computers, phones, gadgets, software and programming.
  - Family, children, friends, gifts and celebrations.
  - Pets, cats, dogs and other animals.
  - History, science, politics, geography and mathematics.
