require "nokogiri"

# Nokogiri loses libxml2's state when an XPath function raises (nokogiri, issue 2097).
module Handlers
  PAGE = "<list>#{"<item>1</item>" * 20}</list>"

  def self.fine = true
  def self.broken = raise(ArgumentError)

  def self.request(_number)
    page = Nokogiri::XML(PAGE)
    page.xpath("//item[fine()]", self)
    3.times do
      page.xpath("//item[broken()]", self) # leaks
    rescue ArgumentError
      next
    end
  end
end
