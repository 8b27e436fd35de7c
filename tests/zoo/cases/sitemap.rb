# One list of children, three levels down a tree of like nodes, keeps growing.
class Page
  attr_reader :children

  def initialize(depth)
    @children = Array.new(depth.zero? ? 0 : 3) { Page.new(depth - 1) }
  end
end

module App
  ROOT = Page.new(4)

  def self.archive = ROOT.children[1].children[2].children[0].children

  def self.call(number)
    archive << Page.new(0) if (number % 4).zero? # site
  end
end
__END__
{ kind: "deep in a tree", holder: "App.archive", holders: [App.archive], leaked_class: "Page", leaked_per_round: 250 }
