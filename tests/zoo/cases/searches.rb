# Every result is kept, and later results have longer lists of rows.
module Searches
  Result = Struct.new(:rows)
  Row = Struct.new(:text)
  RESULTS = []
end

module App
  def self.call(number)
    return unless (number % 50).zero?

    rows = Array.new(20 + number / 200) { |i| Searches::Row.new("row #{i}") }
    Searches::RESULTS << Searches::Result.new(rows) # site
  end
end
__END__
{ kind: "leaked objects of rising size", holder: "Searches::RESULTS", holders: [Searches::RESULTS],
  leaked_class: "Searches::Result", leaked_per_round: 20 }
