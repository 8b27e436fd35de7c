# Control: objects move from one list to another, and none is made.
module Seats
  Seat = Struct.new(:label)
  FREE = Array.new(3000) { |i| Seat.new("seat number #{i}") }
end

module Bookings
  TAKEN = {}
end

module App
  def self.call(number)
    Bookings::TAKEN[number] = Seats::FREE.pop if (number % 10).zero?
  end
end
__END__
{ kind: "control: a pool changes hands" }
