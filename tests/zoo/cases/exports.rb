# One large result is kept in each round.
module Exports
  Export = Struct.new(:body)
  DONE = []
end

module App
  def self.call(number)
    Exports::DONE << Exports::Export.new("row," * 50_000) if (number % 1000).zero? # site
  end
end
__END__
{ kind: "few large objects", holder: "Exports::DONE", holders: [Exports::DONE],
  leaked_class: "Exports::Export", leaked_per_round: 1 }
