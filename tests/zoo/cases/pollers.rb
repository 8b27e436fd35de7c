# Each call starts a thread that waits for an answer which never comes.
module App
  def self.call(number)
    return unless (number % 100).zero?

    answers = Queue.new
    thread = Thread.new { answers.pop } # site
    Thread.pass until thread.stop?
  end
end
__END__
{ kind: "sleeping threads", holder: "the VM", holders: [], holder_kind: "sleeping thread",
  leaked_class: "Thread", leaked_per_round: 10 }
