# The list is replaced by a longer copy each time, so its address never stays the same.
class History
  Change = Struct.new(:text)
  attr_reader :changes

  def record(text)
    @changes = [*@changes, Change.new(text)].freeze # site
  end
end

module App
  HISTORY = History.new

  def self.call(number)
    HISTORY.record("change #{number}") if (number % 10).zero?
  end
end
__END__
{ kind: "holder replaced by a copy", holder: "App::HISTORY.@changes", holders: [App::HISTORY.changes],
  leaked_class: "History::Change", leaked_per_round: 100 }
