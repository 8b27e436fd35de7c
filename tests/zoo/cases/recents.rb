# Control: a ring buffer of fixed length is still filling its slots.
module Recents
  Event = Struct.new(:text)
  RING = Array.new(5000)
end

module App
  def self.call(number)
    Recents::RING[number % 5000] = Recents::Event.new("event #{number}")
  end
end
__END__
{ kind: "control: preallocated ring buffer" }
