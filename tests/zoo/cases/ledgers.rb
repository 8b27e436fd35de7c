# An old leak: many holders are full already, and each gains only two percent in a round.
class Ledger
  Line = Struct.new(:number, :note)
  attr_reader :lines

  def initialize
    @lines = Array.new(1000) { |i| Line.new(i) }
  end

  ALL = Array.new(25) { new }
end

module App
  def self.call(number)
    Ledger::ALL[number % 25].lines << Ledger::Line.new(number) if number.even? # site
  end
end
__END__
{ kind: "slight growth of many full holders", holder: "Ledger::ALL[*].@lines", holders: Ledger::ALL.map(&:lines),
  leaked_class: "Ledger::Line", leaked_per_round: 500 }
