class Notice
  SETTINGS = { from: "desk", copies: [] }.freeze

  def initialize = @settings = SETTINGS.dup
  def copy_to(address) = @settings[:copies] << address
end
step { |number| Notice.new.copy_to("manager #{number} " * 20) }
