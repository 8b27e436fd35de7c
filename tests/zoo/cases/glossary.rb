# A small list of strings grows beside a large one, on the same owner path, that does not.
module Glossary
  WORDS = Array.new(20_000) { |i| "word-#{i}" }
  MISSES = []
end

module App
  def self.call(number)
    Glossary::MISSES << "no entry for #{number}" if (number % 10).zero? # site
  end
end
__END__
{ kind: "small leak beside its large twin", holder: "Glossary::MISSES", holders: [Glossary::MISSES],
  leaked_class: "String", leaked_per_round: 100 }
