require "commonmarker"

# commonmarker 0.23.6 does not free the HTML that it copies into a String (commonmarker, pull request 320).
module Markdown
  TEXT = "Some *text*.\n\n" * 150

  def self.request(_number)
    CommonMarker.render_doc("A title")
    CommonMarker.render_html(TEXT) # leaks
  end
end
