from basket import Basket

Basket().add("pear")
print("a new basket holds", Basket().items)
