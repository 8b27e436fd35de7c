module Archive
  Invoice = Struct.new(:text)
  BY_NUMBER = {}
end
step { |number| Archive::BY_NUMBER[number] = Archive::Invoice.new("invoice #{number} " * 20) }
