require "erb"
require "fiddle"

# Planted. Ruby reports the template's first line as the first line of this file.
module Template
  PAGE = ERB.new("<%= 1.times { Fiddle::Pointer.malloc(4000) } %>")

  def self.request(_number)
    PAGE.result(binding) # leaks
  end
end
