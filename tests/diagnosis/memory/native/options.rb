require "oj"

# Oj 3.14 copies the option `ignore` for each call, and never frees the copy (oj, pull request 1029).
module Options
  IGNORED = Array.new(500) { Class.new }

  def self.request(number)
    3.times { Oj.dump({ id: number, text: "x" * 9000 }, mode: :object) }
    Oj.dump({ id: number }, mode: :object, ignore: IGNORED) # leaks
  end
end
