# A Set in a global variable remembers every token.
require "set"

$tokens = Set.new

module App
  def self.call(number)
    $tokens << "token-#{number}".freeze # site
  end
end
__END__
{ kind: "Set in a global", holder: "$tokens", holders: [$tokens], holder_kind: "global variable",
  leaked_class: "String", leaked_per_round: 1000 }
