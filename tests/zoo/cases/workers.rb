# A worker thread keeps every result in a local variable of its loop.
module App
  Result = Struct.new(:text)
  INBOX = Queue.new
  OUTBOX = Queue.new

  def self.work
    results = []
    while (number = INBOX.pop)
      results << Result.new("result #{number}") if number.is_a?(Integer) # site
      OUTBOX << (number == :reveal && results)
    end
  end
  Thread.new { work }

  def self.ask(question) = (INBOX << question) && OUTBOX.pop

  def self.call(number)
    ask(number) if (number % 4).zero?
  end
end
__END__
{ kind: "variable on a thread's stack", holder: "results", holders: [App.ask(:reveal)], holder_kind: "thread-local",
  leaked_class: "App::Result", leaked_per_round: 250 }
