# A method is defined for every query that is ever seen.
class Finder
  Query = Struct.new(:text)

  def self.prepare(text)
    query = Query.new(text) # site
    define_method(:"find_#{text}") { query }
  end
end

module App
  def self.call(number)
    Finder.prepare("by_#{number}") if (number % 5).zero?
  end
end
__END__
{ kind: "method table", holder: "Finder's methods", holders: [Finder], holder_kind: "method table",
  leaked_class: "Finder::Query", leaked_per_round: 200 }
