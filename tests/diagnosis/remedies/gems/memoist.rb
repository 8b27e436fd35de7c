require "memoist"
class Tariff
  class << self
    extend Memoist
    memoize def quote(parcel) = "quote #{parcel} " * 20
  end
end
step { |number| Tariff.quote(number) }
