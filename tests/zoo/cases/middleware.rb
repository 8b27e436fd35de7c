# Each call wraps the handler in one more lambda, so a chain of closures grows.
class Stack
  Layer = Struct.new(:name)

  def wrap(name)
    inner = @handler
    layer = Layer.new(name) # site
    @handler = -> { [layer, inner] }
  end
end

module App
  STACK = Stack.new

  def self.call(number)
    STACK.wrap("layer #{number}") if number.even?
  end
end
__END__
{ kind: "chain of closures", holder: "App::STACK.@handler", holders: [App::STACK], holder_kind: "chain",
  leaked_class: "Stack::Layer", leaked_per_round: 500 }
