Visit = Struct.new(:text)
$visits = []
step { |number| $visits << Visit.new("visit #{number} " * 20) }
