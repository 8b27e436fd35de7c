# An Array of small integers grows, and no new object is made. A larger one beside it does not.
module Metrics
  BUCKETS = Array.new(50_000) { |i| i }
  DURATIONS = [] # site
end

module App
  def self.call(number)
    Metrics::DURATIONS << number % 97
  end
end
__END__
{ kind: "Array growing in place", holder: "Metrics::DURATIONS", holders: [Metrics::DURATIONS],
  leaked_class: "Array", leaked_per_round: 0 }
