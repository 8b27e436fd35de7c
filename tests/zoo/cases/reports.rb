# Each report gets a class with a name of its own, so no later dump has the same names.
module Reports
  def self.build(number)
    const_set("Report#{number}", Class.new { def title = "untitled" }) # site
  end
end

module App
  def self.call(number)
    Reports.build(number) if (number % 20).zero?
  end
end
__END__
{ kind: "generated constants", holder: "Reports", holders: [Reports], holder_kind: "constant table",
  leaked_class: "Class", leaked_per_round: 50 }
