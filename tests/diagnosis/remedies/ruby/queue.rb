module Outbox
  Letter = Struct.new(:text)
  WAITING = Queue.new
end
step { |number| Outbox::WAITING << Outbox::Letter.new("letter #{number} " * 20) }
