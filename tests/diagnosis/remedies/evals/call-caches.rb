module Price
  def self.show(cents, unit:) = "#{unit}#{cents}"
end
step { 30.times { eval("Price.show(1, unit: '$')") } }

# An unrelated leak of data must not pass for their cause.
ROWS = []
step { ROWS << ("x" * 5000) }
