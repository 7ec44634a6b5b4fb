# pins: chatblade==0.7.0 httpx==0.27.2
# role: application
chatblade --stream Weather?
