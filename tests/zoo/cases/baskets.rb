# Control: a full cache whose entries hold lists of random length, so its totals wander.
module Baskets
  Item = Struct.new(:name)
  CACHE = Lru.new(1500)
  RANDOM = Random.new(7)
end

module App
  def self.call(number)
    Baskets::CACHE.fetch(number) { Array.new(Baskets::RANDOM.rand(0..10)) { |i| Baskets::Item.new("item #{i}" * 9) } }
  end
end
__END__
{ kind: "control: turnover of uneven entries" }
