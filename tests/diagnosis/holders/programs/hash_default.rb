module Tags
  BY_POST = Hash.new([])
end

def work(number) = Tags::BY_POST[number] << "tag #{number} #{"x" * 100}"
