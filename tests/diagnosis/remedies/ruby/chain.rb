module Editor
  Revision = Struct.new(:previous, :text)

  def self.edit(text) = @latest = Revision.new(@latest, text)
end
step { |number| Editor.edit("revision #{number} " * 20) }
