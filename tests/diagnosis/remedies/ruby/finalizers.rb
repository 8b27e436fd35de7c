class Sweeper
  def initialize(text)
    @text = text
    ObjectSpace.define_finalizer(self, proc { @text })
  end
end
$VERBOSE = nil
step { |number| Sweeper.new("sweeper #{number} " * 20) }
