module Bus
  LISTENERS = []

  def self.listen(order) = LISTENERS << -> { order }
end
step { |number| Bus.listen("order #{number} " * 20) }
