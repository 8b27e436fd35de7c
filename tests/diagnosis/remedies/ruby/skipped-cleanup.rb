module Transfers
  Transfer = Struct.new(:text)
  IN_FLIGHT = {}

  def self.run(number)
    IN_FLIGHT[number] = Transfer.new("transfer #{number} " * 20)
    raise IOError if number.even?

    IN_FLIGHT.delete(number)
  end
end
step do |number|
  Transfers.run(number)
rescue IOError
  nil
end
