# Control: a full cache whose largest entry happens to be larger in each dump.
module Fragments
  CACHE = Lru.new(500)
end

module App
  def self.call(number)
    Fragments::CACHE.fetch(number) { "x" * (number % 1000 == 900 ? 5 * number : 3000) }
  end
end
__END__
{ kind: "control: a new largest entry each time" }
