production:
  url: <%= URLS["main"].sub("app@", "#{ENV["ROLE"]}@") %>
  options: -c work_mem=8MB
