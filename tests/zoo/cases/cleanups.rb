# Every temporary file registers an exit handler.
class Scratch
  def initialize(name)
    @name = name
    at_exit { @name.clear }
  end
end

module App
  def self.call(number)
    Scratch.new("scratch-#{number}") if (number % 10).zero? # site
  end
end
__END__
{ kind: "at_exit handlers", holder: "the VM", holders: [], holder_kind: "at_exit handler",
  leaked_class: "Scratch", leaked_per_round: 100 }
