class Client
  def initialize(text)
    @text = text
    at_exit { @text }
  end
end
step { |number| Client.new("client #{number} " * 20) }
