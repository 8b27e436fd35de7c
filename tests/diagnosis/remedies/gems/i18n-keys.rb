require "i18n"
I18n.available_locales = [:en]
step { |number| I18n.t("products.#{number}.title", default: "A product") }
